# Settings for every run. Keys here override those of --profile.
rerun-incomplete: true
# Inputs up to this size are compared by content, so that touching one reruns nothing.
max-checksum-file-size: 128MB
# The default scheduler solves an integer program each time a job ends, which is slow for hundreds.
scheduler: greedy
