from window_support import window

__all__ = ["window"]
