package model

import (
	"strconv"
	"strings"
)

// DeviceMemory is the attribute by which a device is shared.
const DeviceMemory = "memory"

// ParseDeviceAttribute reads a number with a unit, such as "16 GiB", or a truth value. Anything else is text.
func ParseDeviceAttribute(text string) *DeviceAttribute {
	if text == "true" || text == "false" {
		return &DeviceAttribute{Bool: new(text == "true")}
	}
	digits := text[:len(text)-len(strings.TrimLeft(text, "-0123456789."))]
	unit := strings.TrimSpace(text[len(digits):])
	if _, measure := scaleOf(unit); measure == "" && unit != "" {
		return &DeviceAttribute{String: &text}
	}
	if whole, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return &DeviceAttribute{Int: &whole, Unit: unit}
	}
	if number, err := strconv.ParseFloat(digits, 64); err == nil {
		return &DeviceAttribute{Float: &number, Unit: unit}
	}
	return &DeviceAttribute{String: &text}
}

// scaleOf returns how many of its measure's base a unit is. The measure of an unknown unit is empty.
func scaleOf(unit string) (scale float64, measure string) {
	for _, base := range []string{"B/s", "B", "Hz", "W"} {
		prefix, found := strings.CutSuffix(unit, base)
		if !found {
			continue
		}
		scale = map[string]float64{
			"": 1, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15,
			"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "Pi": 1 << 50,
		}[prefix]
		if scale != 0 {
			return scale, base
		}
	}
	return 1, ""
}

// Quantity returns a number in the base of its measure, such as bytes. The attribute may be nil.
func (a *DeviceAttribute) Quantity() (amount float64, measure string, isNumber bool) {
	if a == nil || a.Int == nil && a.Float == nil {
		return 0, "", false
	}
	scale, measure := scaleOf(a.Unit)
	return (float64(Val(a.Int)) + Val(a.Float)) * scale, measure, true
}

// Text is what ParseDeviceAttribute reads.
func (a *DeviceAttribute) Text() string {
	switch {
	case a.Bool != nil:
		return strconv.FormatBool(*a.Bool)
	case a.Int != nil:
		return strings.TrimSpace(strconv.FormatInt(*a.Int, 10) + " " + a.Unit)
	case a.Float != nil:
		return strings.TrimSpace(strconv.FormatFloat(*a.Float, 'f', -1, 64) + " " + a.Unit)
	}
	return Val(a.String)
}

// MemoryMB returns how much memory each of the devices has, or 0 if that is not known.
func (d *NodeDeviceResource) MemoryMB() int64 {
	amount, measure, _ := d.Attributes[DeviceMemory].Quantity()
	if measure != "B" {
		return 0
	}
	return int64(amount) >> 20
}
