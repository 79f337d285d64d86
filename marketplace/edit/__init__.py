"""What several commands add to a draft: register, place, pin, remove, rename."""
