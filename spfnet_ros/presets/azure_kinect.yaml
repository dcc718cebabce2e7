# Azure Kinect, with microsoft/Azure_Kinect_ROS_Driver. Both images are raw.
camera_namespace: /
color_topic: rgb/image_raw
depth_topic: depth/image_raw
fixed_frame: rgb_camera_link
