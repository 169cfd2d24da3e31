"""Latency, kernel times, the timeline and the roofline.

Workflows use `measuring` and `latency`, or `ort_profile`, `importing` and `assembly` for a profile from elsewhere.
Tuning reads a `breakdown` of its own.
They use `app_use` and `app_findings` for memory, energy, the cold start, pauses and changing sizes.
`results`, `diagnosis`, `roofline`, `kernel_groups` and `spans` are for whatever shows the figures.
"""
