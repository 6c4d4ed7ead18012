# The answer for one cloud.

uint8 OK=0
uint8 NO_TABLE=1      # No surface that things could stand on
uint8 NO_OBJECT=2     # Nothing on it, or not the chosen object
uint8 NO_GRASP=3      # Objects, but no hand fits
uint8 EMPTY_CLOUD=4   # No valid point
uint8 BAD_CLOUD=5     # The message or request cannot be read
uint8 BAD_SCALE=6     # The distances are not plausible as metres
uint8 TOO_LARGE=7     # Over the size limit
uint8 NO_TRANSFORM=8  # TF could not give a frame at the cloud's stamp
uint8 TIMEOUT=9       # No cloud came in time, or it was too old
uint8 ERROR=10        # A fault in the node or its device

# The cloud's stamp. The frame is the target frame if one is set, or else the cloud's.
std_msgs/Header header

uint8 status
string message  # The cause, in words

# The support, a x + b y + c z + d = 0, with its unit normal up. NaN when there is none.
float64[4] plane
geometry_msgs/Point[] table_outline  # Its convex edge, counter-clockwise from above

GraspObject[] objects
HandGrasp[] grasps  # Best first
