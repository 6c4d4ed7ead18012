# An object's completed shape, as signed distances on a grid. They are negative inside.

int32 id
geometry_msgs/Pose pose  # Of the grid's frame: z is up, and the object's support is z = 0

# Node (i, j, k) lies at origin + (i, j, k) * cell. In `distances`, k runs fastest.
float64[3] origin
float64[3] cell
uint32[3] nodes
float32[] distances
