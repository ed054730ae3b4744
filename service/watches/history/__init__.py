"""What each watch has seen: its events with their pictures, within bounds."""
