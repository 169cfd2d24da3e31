"""The pages of Improve. Each goal has a view of its own, in the frame of `goal_view`."""
