"""The S2HGrasp network, its sampler and its checkpoints."""
