"""Messages and files to clouds. Nothing here imports ROS: messages are read by their fields."""
