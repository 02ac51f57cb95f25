import com.sun.source.util.JavacTask;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/** A syntax oracle for Java: javac's parser, with no name resolution or type checks. */
public class Syntax {
    public static void main(String[] arguments) throws IOException {
        var compiler = ToolProvider.getSystemJavaCompiler();
        var files = compiler.getStandardFileManager(null, Locale.ROOT, StandardCharsets.UTF_8);
        var paths = new BufferedReader(new InputStreamReader(System.in));
        for (String path; (path = paths.readLine()) != null; ) {
            var found = new DiagnosticCollector<JavaFileObject>();
            // javac takes only files named *.java, and a text may come without a suffix.
            var text = Files.readString(Path.of(path));
            var source = List.of(
                new SimpleJavaFileObject(URI.create("string:///Text.java"), JavaFileObject.Kind.SOURCE) {
                    @Override
                    public CharSequence getCharContent(boolean ignoreEncodingErrors) {
                        return text;
                    }
                });
            ((JavacTask) compiler.getTask(null, files, found, List.of("-proc:none"), null, source)).parse();
            System.out.println(
                found.getDiagnostics().stream()
                    .filter(fault -> fault.getKind() == Diagnostic.Kind.ERROR)
                    .map(fault -> fault.getMessage(Locale.ROOT).replaceAll("\\s+", " "))
                    .findFirst()
                    .orElse("ok"));
        }
    }
}
