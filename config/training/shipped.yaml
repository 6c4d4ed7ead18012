# The last stage of the shipped weights. It needs the public meshes that docs/meshes.csv lists.
seed: 4
data:
  folder: data/shipped
  meshes: data/meshes
  scans: data/scans
  mesh_copies: 3
  generated_objects: 2200
  labels:
    grasps: 48
    fits_per_grasp: 5
    least_fits: 80
    simulations_per_grasp: 0.15
  views_per_object: 14
train:
  folder: runs/shipped
  start_from: shipped
  steps: 3600
  grasps_per_view: 24
  self_trained_views: 6
  learning_rate: 6.0e-4
  decay_share: 0.8
  save_every: 250
  losses:
    completion: 6.0
    penetration: 0.01
    plane: 0.3
    grip: 0.15
ranker:
  objects: 220
  views: 5
  hands_per_view: 7
  drops_per_view: 5
