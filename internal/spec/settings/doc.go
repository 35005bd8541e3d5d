// Package settings has no code. Its test holds every key of a job, of a driver and
// of the agent's configuration to testdata/settings.txt, so that none is ignored in silence.
package settings
