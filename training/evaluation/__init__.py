"""Judging grasps against the true mesh."""
