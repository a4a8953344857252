"""Speech detection, recognition and voices."""
