# Orbbec Femto Bolt and Mega, with orbbec/OrbbecSDK_ROS2. Both images are raw.
camera_namespace: /camera
color_topic: color/image_raw
depth_topic: depth/image_raw
fixed_frame: camera_color_optical_frame
