package store_test

// The capabilities declare tables of their own, which format.txt must list too.
import _ "caravan/internal/agent/features"
