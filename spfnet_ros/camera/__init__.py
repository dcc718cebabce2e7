"""Lenses, registration, pairing, transforms and the contents of camera messages, without ROS."""
