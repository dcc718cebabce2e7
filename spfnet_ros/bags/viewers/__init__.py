"""Make the recordings of the camera makers' viewers read like those of a ROS driver."""
