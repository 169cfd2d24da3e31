"""Whether each piece that the partitioner gave the device is worth its copies."""
