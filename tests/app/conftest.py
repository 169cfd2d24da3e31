from window_support import restart, window

__all__ = ["restart", "window"]
