package agent

import "testing"

func TestTheHeapIsFoundAmongTheMappings(t *testing.T) {
	const maps = `400-500 r-xp 00000000 fe:00 7 /usr/bin/caravan
500-600 rw-p 00000000 fe:00 7 /usr/bin/caravan
c000-c400 rw-p 00000000 00:00 0
c400-c800 rw-p 00000000 00:00 0 [anon: Go: heap]
c800-d000 ---p 00000000 00:00 0
f000-f100 rw-p 00000000 00:00 0
`
	for inside, want := range map[uintptr]addresses{0xc010: {0xc000, 0xc800}, 0xc7ff: {0xc000, 0xc800}, 0xf000: {0xf000, 0xf100}, 0xc800: {}, 0xffff: {}} {
		if got := heapMappings(maps, inside); got != want {
			t.Errorf("around %x: got %x, want %x", inside, got, want)
		}
	}
}
