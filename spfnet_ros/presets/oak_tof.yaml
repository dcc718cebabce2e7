# OAK-D ToF and SR PoE, with the rgbtof pipeline of luxonis/depthai-ros 2.
camera_namespace: /oak
color_topic: right/image_raw
depth_topic: tof/image_raw
fixed_frame: oak_right_camera_optical_frame
# The device aligns depth to the undistorted right camera, yet tof/camera_info describes the sensor.
depth_info_topic: right/camera_info
rectified: depth
