from egl_doctor.cli import main

main(prog_name="egl-doctor")
