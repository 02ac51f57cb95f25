import com.sun.source.util.JavacTask;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Locale;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaFileObject;
import javax.tools.ToolProvider;

/** A syntax oracle for Java: javac's parser, with no name resolution or type checks. */
public class Syntax {
    public static void main(String[] arguments) throws IOException {
        var compiler = ToolProvider.getSystemJavaCompiler();
        var files = compiler.getStandardFileManager(null, Locale.ROOT, StandardCharsets.UTF_8);
        var paths = new BufferedReader(new InputStreamReader(System.in));
        for (String path; (path = paths.readLine()) != null; ) {
            var found = new DiagnosticCollector<JavaFileObject>();
            var source = files.getJavaFileObjects(path);
            ((JavacTask) compiler.getTask(null, files, found, List.of("-proc:none"), null, source)).parse();
            files.flush(); // it caches contents, and the same path comes again
            System.out.println(
                found.getDiagnostics().stream()
                    .filter(fault -> fault.getKind() == Diagnostic.Kind.ERROR)
                    .map(fault -> fault.getMessage(Locale.ROOT).replaceAll("\\s+", " "))
                    .findFirst()
                    .orElse("ok"));
        }
    }
}
