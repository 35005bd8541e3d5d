// Package model holds Caravan's nouns. Their JSON is Nomad's, and it does no I/O.
//
// Values are stored as CBOR under their field names, so a field is never
// renamed. A value read from the store or the link is shared: copy it before
// changing it.
package model
