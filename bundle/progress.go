package bundle

// localConcurrency is for work that is bound by the disk or the processor.
const localConcurrency = 4

// Progress reports on a step of a long operation. Reports never overlap, and one step follows another.
type Progress struct {
	// Step says what is going on, such as "Uploading to registry.example.com/platform".
	Step string
	// Done and Total count bytes. Total is 0 for a step that is not measured.
	Done, Total int64
}
