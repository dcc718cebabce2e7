"""Find the camera in a rosbag, replay it frame by frame, and write bags. None of it needs ROS."""
