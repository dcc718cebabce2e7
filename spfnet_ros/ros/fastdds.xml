<?xml version="1.0" encoding="UTF-8"?>
<!-- For the process that PUBLISHES large images. Fast DDS's shared-memory segment is 512 KB by
     default, and a larger best-effort message overwrites itself. This adds a segment of 64 MiB, and
     leaves discovery and the network as they are. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_segment</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_segment</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
