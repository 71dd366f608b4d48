"""The commands of the main job."""
