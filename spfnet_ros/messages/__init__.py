"""From a camera's ROS messages to frames, and from results to messages. None of it needs rclpy."""
