"""The CUDA back end. ``calls.py`` has the functions of ``cpu.py``, and gives the same results."""
