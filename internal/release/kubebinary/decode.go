package kubebinary

import (
	"debug/elf"

	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/x86/x86asm"
)

// operand is an address or a number that an instruction loads.
type operand struct {
	// position counts the function's instructions.
	position int
	value    uint64
	address  bool
}

// decoders list the operands of a function, given its machine code and the address of that.
var decoders = map[elf.Machine]func(body []byte, pc uint64) []operand{elf.EM_X86_64: decodeAMD64, elf.EM_AARCH64: decodeARM64}

func decodeAMD64(body []byte, pc uint64) (operands []operand) {
	for position := 0; len(body) > 0; position++ {
		inst, err := x86asm.Decode(body, 64)
		if err != nil {
			return nil // What follows could not be told apart.
		}
		body, pc = body[inst.Len:], pc+uint64(inst.Len)
		switch source := inst.Args[1].(type) {
		case x86asm.Mem:
			if inst.Op == x86asm.LEA && source.Base == x86asm.RIP {
				operands = append(operands, operand{position, pc + uint64(int32(source.Disp)), true})
			}
		case x86asm.Imm:
			if inst.Op == x86asm.MOV {
				operands = append(operands, operand{position, uint64(source), false})
			}
		}
	}
	return operands
}

// decodeARM64 knows an address as two instructions: ADRP loads its page, and ADD the rest.
func decodeARM64(body []byte, pc uint64) (operands []operand) {
	const width, pageMask = 4, 1<<12 - 1
	var previous arm64asm.Inst
	for position := 0; len(body) >= width; position, body, pc = position+1, body[width:], pc+width {
		inst, _ := arm64asm.Decode(body) // Padding is no instruction, and has no operands.
		if page, ok := previous.Args[1].(arm64asm.PCRel); ok && previous.Op == arm64asm.ADRP && inst.Op == arm64asm.ADD {
			// The library keeps ADD's number to itself. It is in bits 10 to 21.
			operands = append(operands, operand{position, (pc-width)&^pageMask + uint64(page) + uint64(inst.Enc>>10&pageMask), true})
		}
		if number, ok := inst.Args[1].(arm64asm.Imm64); ok && inst.Op == arm64asm.MOV {
			operands = append(operands, operand{position, number.Imm, false})
		} else if number, ok := inst.Args[2].(arm64asm.Imm64); ok && inst.Op == arm64asm.ORR && inst.Args[1] == arm64asm.XZR {
			operands = append(operands, operand{position, number.Imm, false})
		}
		previous = inst
	}
	return operands
}
