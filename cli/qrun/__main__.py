from qrun.main import qrun

qrun(prog_name="qrun")
