"""The host program of every session: `python -m clscope.sessions.host JOB`.

It is a process of its own, so a driver that crashes takes nothing else with it. It needs PyOpenCL
and numpy but no compiler, so a job that was planned on one machine also runs on another.
"""
