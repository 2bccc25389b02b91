"""Runs a command in this process's console, and presses Ctrl-C there when a line comes."""

import ctypes
import os
import signal
import subprocess
import sys

ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # whatever started the tests may have Ctrl-C turned off
signal.signal(signal.SIGINT, lambda *_: None)
with subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=sys.stdout, stderr=sys.stderr) as command:
    input()
    os.kill(0, signal.CTRL_C_EVENT)
sys.exit(ctypes.c_int32(command.returncode).value)
