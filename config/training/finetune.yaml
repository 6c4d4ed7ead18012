# Fine-tunes the shipped weights on your own meshes.
data:
  folder: data/finetune
  meshes: my_meshes
  mesh_copies: 6
  # These keep the model from forgetting other things.
  generated_objects: 240
  views_per_object: 40
train:
  folder: runs/finetune
  start_from: shipped
  steps: 700
  learning_rate: 2.0e-4
  save_every: 350
  losses: {completion: 6.0, penetration: 0.01, plane: 0.3, grip: 0.15}  # As the shipped weights had.
