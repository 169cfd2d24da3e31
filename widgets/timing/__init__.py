"""Views of a profile: timeline, latency, kernel table and roofline."""
