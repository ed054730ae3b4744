"""Teaching that the watches bring about: following a sensor, and the review queue."""
