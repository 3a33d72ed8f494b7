"""The real-time loop: one compiled callback, its stages, and the drivers that call it.

callback.py joins the stages, and loop.py owns their memory. file_driver.py runs the loop on
arrays and portaudio.py on a device; live.py is the public face of that. latency.py measures it.
"""
