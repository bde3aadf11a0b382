"""What must survive translation: case, numbers, placeholders, tags and terms."""
