"""The objects that are labelled: generated ones, and meshes from a folder."""
