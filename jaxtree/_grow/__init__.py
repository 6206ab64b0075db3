"""The one engine that grows every tree."""
