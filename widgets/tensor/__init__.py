"""The tensor viewer. Others use `view`, which loads pyqtgraph."""
