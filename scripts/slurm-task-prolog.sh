#!/bin/sh
# Repairs each task's environment, for `srun --task-prolog=FILE` and slurm.conf's `TaskProlog=`.
# Slurm obeys the `export`, `unset` and `print` lines of its output, and kills the task if it fails.

exec </dev/null 2>/dev/null 3>&1 # Slurm starts it with the first two closed

# The installation that this file came with is tried first, and needs no PATH.
self=$(command -p readlink -f -- "$0")
places="${self%/lib*/python*}/bin:${self%/scripts/*}/.venv/bin:${PATH:+$PATH:}/usr/local/bin"
doctor=$(PATH="$places:${HOME-}/.local/bin" command -v egl-doctor)

case ${EGL_DOCTOR_REQUIRE_GPU-} in
1 | [Tt][Rr][Uu][Ee] | [Yy][Ee][Ss] | [Oo][Nn]) required=1 ;;
*) required= ;;
esac
case ${CUDA_VISIBLE_DEVICES-} in
'' | NoDevFiles) has_gpus= ;;
*) has_gpus=1 ;;
esac
# A job that was submitted from within a step has that step's variables, so ask the parent too.
read -r parent <"/proc/$PPID/cmdline"
case $parent in
*.batch\]*) step='batch' ;;
*) step=${SLURM_STEP_ID:-batch} ;;
esac

pass_on() {
    while IFS= read -r line; do
        setting=${line%%=*}
        # A batch script's steps inherit its variables, on other GPUs and other nodes.
        case $step:$setting in
        batch:export*_DEVICE_ID | batch:export*_DEVICE_INDEX | batch:export*_VISIBLE_DEVICES)
            echo "egl-doctor: a batch script gets no ${setting#* }. Use srun or egl-doctor run." >&2
            ;;
        *) printf '%s\n' "$line" >&3 ;;
        esac
    done
}

repair() {
    if [ -z "$has_gpus" ] && [ -e /dev/nvidiactl ]; then
        # A repair would move its frames onto the GPUs of other jobs.
        echo "egl-doctor: Slurm gave this task no GPU, so nothing was changed" >&2
        return 1
    fi
    if [ -z "$doctor" ]; then
        echo "egl-doctor: it was not found from $self, so nothing was changed" >&2
        return 1
    fi
    deadline=$(command -pv timeout)
    lines=$(${deadline:+"$deadline" -k 5 180} "$doctor" env --format slurm) || {
        echo "egl-doctor: nothing was changed (status $?)" >&2
        return 1
    }
    printf '%s\n' "$lines" | pass_on
}

remarks=$(repair 2>&1)
status=$?
# `print` goes to the task's own output, so a task that expects no GPU is told nothing.
if [ -n "$remarks" ] && [ -n "$has_gpus$required" ]; then
    printf '%s\n' "$remarks" | while IFS= read -r line; do printf 'print %s\n' "$line"; done
fi
[ -z "$required" ] || exit "$status"
exit 0
