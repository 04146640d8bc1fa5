"""What `terminal_exec` runs commands in: real sshd, podman and Apptainer, and fakes of the rest."""
