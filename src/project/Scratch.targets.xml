<!-- Stands in for Directory.Build.targets: weaves, whether or not the user's own does, and lists what was built. -->
<Project>
  <Import Project="ILWeave.targets" />
  <PropertyGroup>
    <_ILWeaveUserTargets>$([MSBuild]::GetPathOfFileAbove('Directory.Build.targets', '$(MSBuildProjectDirectory)'))</_ILWeaveUserTargets>
  </PropertyGroup>
  <Import Project="$(_ILWeaveUserTargets)" Condition="'$(_ILWeaveUserTargets)' != ''" />

  <Target Name="_ILWeaveChooseFramework" BeforeTargets="DispatchToInnerBuilds" Condition="'@(_TargetFramework->Count())' != '1'">
    <ItemGroup>
      <_ILWeaveChosen Include="@(_TargetFramework)" Condition="'%(Identity)' == '$(_ILWeaveChosenFramework)'" />
      <_InnerBuildProjects Remove="@(_InnerBuildProjects)" />
      <_InnerBuildProjects Include="$(MSBuildProjectFile)" AdditionalProperties="TargetFramework=$(_ILWeaveChosenFramework)" />
    </ItemGroup>
    <Error Condition="'@(_ILWeaveChosen)' == ''" File="$(MSBuildProjectFullPath)"
           Text="it has several target frameworks (@(_TargetFramework, ', ')); choose one of them with --framework" />
  </Target>

  <Target Name="_ILWeaveListBuild" AfterTargets="CopyFilesToOutputDirectory" DependsOnTargets="_ILWeaveReadSwitches">
    <PropertyGroup>
      <_ILWeaveKind Condition="'$(_ILWeaveIsExecutable)' == 'true'">executable</_ILWeaveKind>
      <_ILWeaveKind Condition="'$(IsTestProject)' == 'true' or '$(IsTestingPlatformApplication)' == 'true'">tests</_ILWeaveKind>
      <_ILWeaveKind Condition="'$(_ILWeaveKind)' == ''">library</_ILWeaveKind>
    </PropertyGroup>
    <ItemGroup>
      <_ILWeaveFact Include="$(MSBuildProjectFullPath);$(_ILWeaveKind);framework $(TargetFramework);$(TargetPath);$(_ILWeaveFolder)" />
      <_ILWeaveFact Include="@(_ILWeaveShipped->'%(FullPath)')" />
    </ItemGroup>
    <WriteLinesToFile File="$(MSBuildThisFileDirectory)built/$(_ILWeaveBuildId)" Lines="@(_ILWeaveFact)" Overwrite="true" />
  </Target>
</Project>
