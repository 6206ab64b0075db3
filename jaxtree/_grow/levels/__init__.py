"""The level loop, which grows any tree on either back end."""
