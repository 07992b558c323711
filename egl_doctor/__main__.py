from egl_doctor.cli import main

main()
