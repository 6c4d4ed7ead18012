# One object on the support, in the frame of the enclosing message.

int32 id

# An upright box around what was seen of it and, if it was a target, its completed shape.
geometry_msgs/Pose pose     # The box's centre; z is up
geometry_msgs/Vector3 size  # Full side lengths in metres, as in shape_msgs/SolidPrimitive

string message  # Why it has no grasp; empty when it has one
