"""What a user asks for, without Qt."""
