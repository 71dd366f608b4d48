"""What models learn from: a history up to its origin, as numbers."""
