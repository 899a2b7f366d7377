// Prints and parses an enum as a word. `names` lists the words in the enum's order, with a space between them.
#pragma once

#include "lowering/dialect/dialects.h"

namespace tw {

inline llvm::SmallVector<llvm::StringRef> words_of(llvm::StringRef names) {
  llvm::SmallVector<llvm::StringRef> words;
  names.split(words, ' ');
  return words;
}

// NOLINTBEGIN(readability-identifier-naming): TableGen chooses these names.
inline void printKeyword(mlir::OpAsmPrinter& printer, mlir::Operation*, mlir::IntegerAttr kind, llvm::StringRef names) {
  printer << words_of(names)[kind.getInt()];
}

inline mlir::ParseResult parseKeyword(mlir::OpAsmParser& parser, mlir::IntegerAttr& kind, llvm::StringRef names) {
  llvm::StringRef word;
  if (parser.parseKeyword(&word)) return mlir::failure();
  const auto words = words_of(names);
  const auto* found = llvm::find(words, word);
  if (found == words.end()) return parser.emitError(parser.getNameLoc()) << "expected one of: " << names;
  kind = parser.getBuilder().getI32IntegerAttr(static_cast<int>(found - words.begin()));
  return mlir::success();
}
// NOLINTEND(readability-identifier-naming)

/// For verifiers.
inline mlir::LogicalResult expect(mlir::Operation* op, bool holds, const char* rule) {
  return holds ? mlir::success() : op->emitOpError(rule);
}

}  // namespace tw
