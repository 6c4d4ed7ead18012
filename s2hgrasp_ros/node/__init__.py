"""The ROS 2 programs. Only this folder imports ROS."""
