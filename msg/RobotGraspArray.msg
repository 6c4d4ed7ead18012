# A robot hand's grasps for one cloud.

std_msgs/Header header  # As in the HandGraspArray that they follow
uint8 status            # As in HandGraspArray
string message          # The cause, in words

string root_link
string[] joint_names
bool[] driven        # False for a mimic joint
RobotGrasp[] grasps  # Best first for this hand
