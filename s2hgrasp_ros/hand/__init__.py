"""The hand: skeleton, skin and collision spheres."""
