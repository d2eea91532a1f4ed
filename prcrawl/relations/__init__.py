"""Text and events to typed edges."""
