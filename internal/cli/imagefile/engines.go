package imagefile

// Docker is the program, and not the driver.
const Docker = "docker"

// Engines lists the programs that keep images on a machine, and can save one as a file.
func Engines() []string { return []string{Docker, "podman"} }
